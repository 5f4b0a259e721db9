#!/usr/bin/env bash
# Downloads the release of the Action's tag, builds auditline from the Action's checkout, or computes the cache key of that source.
set -euo pipefail
# In this directory, a toolchain file in the user's repository does not apply.
cd "$GITHUB_ACTION_PATH"

get_target() {
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) echo x86_64-unknown-linux-gnu ;;
    Linux-ARM64) echo aarch64-unknown-linux-gnu ;;
    macOS-ARM64) echo aarch64-apple-darwin ;;
    Windows-X64) echo x86_64-pc-windows-msvc ;;
  esac
}

# Only a tag names a release. A branch or a commit may have the same version and other code.
download_archive() {
  [[ -n $1 && $ACTION_REF == v[0-9]* ]] || return 1
  local url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF
  curl --fail --silent --location --retry 3 --remote-name "$url/SHA256SUMS" &&
    curl --fail --silent --location --retry 3 --remote-name "$url/auditline-$1.tar.gz"
}

case $1 in
  download)
    target=$(get_target)
    mkdir -p "$RUNNER_TEMP/auditline/bin"
    cd "$RUNNER_TEMP/auditline"
    if download_archive "$target"; then
      grep --fixed-strings "auditline-$target.tar.gz" SHA256SUMS | "$(command -v sha256sum || command -v shasum)" -c -
      tar -xzf "auditline-$target.tar.gz" -C bin --strip-components 1
      echo found=true >>"$GITHUB_OUTPUT"
    else
      echo found=false >>"$GITHUB_OUTPUT"
    fi
    ;;
  key)
    digest=$(find Cargo.toml Cargo.lock crates conformance -type f | LC_ALL=C sort |
      while IFS= read -r file; do cat "$file"; done | git hash-object --stdin)
    # The image decides which C library the binary needs.
    echo "key=auditline-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$digest" >>"$GITHUB_OUTPUT"
    ;;
  build)
    cargo install --locked --force --profile quick --path crates/auditline-cli \
      --root "$RUNNER_TEMP/auditline" --target-dir "$RUNNER_TEMP/auditline/target"
    ;;
esac
