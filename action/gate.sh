#!/usr/bin/env bash
# Runs auditline with the Action's inputs, and passes its reports to GitHub.
set -euo pipefail

exit_with_error() {
  echo "::error title=auditline::$1"
  echo "status=2" >>"$GITHUB_OUTPUT"
  exit 2
}

add_option() {
  if [[ -n $2 ]]; then arguments+=("--$1=$2"); fi
}

add_lines() {
  while IFS= read -r line; do
    if [[ -n $line ]]; then arguments+=("$line"); fi
  done <<<"$1"
}

# Other processes can read a command line, so each value goes into a variable.
add_headers() {
  local index=0
  while IFS= read -r line; do
    if [[ -z $line ]]; then continue; fi
    [[ $line == *:* ]] || exit_with_error "Each line of the input headers must be NAME:VALUE."
    index=$((index + 1))
    export "AUDITLINE_HEADER_$index=${line#*:}"
    add_option header-from-env "${line%%:*}:AUDITLINE_HEADER_$index"
  done <<<"$1"
}

# With no subject, auditline would test its own writer, and the gate would always pass.
subjects=${INPUT_WRITER:+x}${INPUT_READER:+x}${INPUT_SERVER:+x}${INPUT_CHECK:+x}
[[ $subjects == x ]] || exit_with_error "Give exactly one of the inputs writer, reader, server and check."

arguments=(conformance)
if [[ -n $INPUT_CHECK ]]; then arguments=(check); fi
add_option writer "$INPUT_WRITER"
add_option reader "$INPUT_READER"
add_option server "$INPUT_SERVER"
add_option root "$INPUT_ROOT"
add_option calls "$INPUT_CALLS"
add_headers "$INPUT_HEADERS"
add_option baseline "$INPUT_BASELINE"
add_option require "$INPUT_REQUIRE"
case $INPUT_STRICT in
  true) arguments+=(--strict) ;;
  false) ;;
  *) exit_with_error "The input strict must be true or false." ;;
esac
add_lines "$INPUT_ARGS"

reports=$(mktemp -d "$RUNNER_TEMP/auditline-reports.XXXXXX")
arguments+=(--github "--json=$reports/report.json" "--junit=$reports/junit.xml" "--markdown=$reports/summary.md" --)
add_lines "$INPUT_CHECK"

status=0
"${INPUT_BINARY:-$RUNNER_TEMP/auditline/bin/auditline}" "${arguments[@]}" || status=$?
[[ -f $reports/summary.md ]] || exit_with_error "auditline wrote no report. See the log for the error."

cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"
printf '%s\n' "status=$status" "json=$reports/report.json" "junit=$reports/junit.xml" >>"$GITHUB_OUTPUT"
exit "$status"
