# Save as .github/workflows/audit.yml. OWNER stands for wherever auditline is hosted.
on: [push, pull_request]
permissions:
  contents: read
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/auditline@v0.1.0
        with:
          writer: python3 writer.py
          baseline: auditline-baseline.json
