# Add to .gitlab-ci.yml, and set the variable AUDITLINE_GIT to the address of auditline's repository.
audit:
  image: rust:1
  variables:
    AUDITLINE_TAG: v0.1.0
  cache:
    key: auditline-$AUDITLINE_TAG
    paths: [.auditline/]
    when: always
  before_script:
    - test -x .auditline/bin/auditline || cargo install --locked --root .auditline --git "$AUDITLINE_GIT" --tag "$AUDITLINE_TAG" auditline-cli
  script:
    - .auditline/bin/auditline conformance --writer "python3 writer.py" --baseline auditline-baseline.json --junit junit.xml
  artifacts:
    when: always
    reports:
      junit: junit.xml
