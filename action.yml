name: auditline
description: Gate an Audit v1 writer, reader, MCP server or evidence tree, with annotations and a job summary
branding:
  icon: check-circle
  color: green

inputs:
  writer:
    description: The command of a writer to test. Give one of writer, reader, server and check.
  reader:
    description: The command of a reader to test
  server:
    description: The command of an MCP server to test, or the URL of its Streamable HTTP endpoint
  root:
    description: With server, the directory of its audit trail
  calls:
    description: With server, the file of calls that are safe to make
  headers:
    description: With the URL of a server, its secret headers, one NAME:VALUE a line
  check:
    description: The evidence to check, one path a line
  baseline:
    description: The file of known failures
  require:
    description: With writer, the capabilities that it must have, separated by commas
  strict:
    description: Whether should failures and warnings fail the job
    default: "false"
  args:
    description: More arguments for auditline, one a line
  working-directory:
    description: The directory in which to run auditline
    default: .
  binary:
    description: An auditline that is installed already. Without it, the release of the Action's tag is downloaded, or else one is built with cargo and cached.

outputs:
  status:
    description: 0 passed, 1 the subject failed, 2 the job could not be done
    value: ${{ steps.gate.outputs.status }}
  json:
    description: The path of the JSON report
    value: ${{ steps.gate.outputs.json }}
  junit:
    description: The path of the JUnit XML report
    value: ${{ steps.gate.outputs.junit }}

runs:
  using: composite
  steps:
    - id: release
      if: inputs.binary == ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" download
    - id: source
      if: steps.release.outputs.found == 'false'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" key
    - id: cache
      if: steps.release.outputs.found == 'false'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/auditline/bin
        key: ${{ steps.source.outputs.key }}
    - if: steps.release.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" build
    # Saved now, since the usual save at the end of a job is skipped when the gate fails.
    - if: steps.release.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/auditline/bin
        key: ${{ steps.source.outputs.key }}
    # Inputs reach the script through its environment, so a shell never reads them as code.
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_WRITER: ${{ inputs.writer }}
        INPUT_READER: ${{ inputs.reader }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_ROOT: ${{ inputs.root }}
        INPUT_CALLS: ${{ inputs.calls }}
        INPUT_HEADERS: ${{ inputs.headers }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/action/gate.sh"
