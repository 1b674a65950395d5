name: respmeter gate
description: Fails when a candidate Redis-protocol server is slower than a baseline.

inputs:
  baseline:
    description: The server to compare with, as a path, a version such as redis@7.4, or a revision such as git:HEAD^.
    required: true
  candidate:
    description: The server under test.
    required: true
  build:
    description: For revisions, the shell command that builds one, such as `make -j4`.
    default: ""
  program:
    description: For revisions, the server that the build makes, such as src/redis-server.
    default: ""
  repo:
    description: For revisions, the folder of the repository, if it is not the workspace.
    default: ""
  scenario:
    description: A scenario file, or the name of a shipped one.
    default: gate
  tolerance:
    description: How much worse is still a pass. The scenario's own, or 5%, if not given.
    default: ""
  time-budget:
    description: When to give up as inconclusive. The scenario's own, or 10m, if not given.
    default: ""
  strict:
    description: Whether an inconclusive gate fails the step.
    default: "false"
  arguments:
    description: More flags for `respmeter gate`, separated by spaces.
    default: ""
  out:
    description: The folder for the result, with report.html, verdict.json and junit.xml.
    default: respmeter-gate

outputs:
  verdict:
    description: PASS, FAIL, INCONCLUSIVE or COULD NOT MEASURE.
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Build respmeter
      shell: bash
      run: make -C "$GITHUB_ACTION_PATH"

    - name: Run the gate
      id: gate
      shell: bash
      # Through the environment, so that no input is ever read as shell code.
      env:
        BASELINE: ${{ inputs.baseline }}
        CANDIDATE: ${{ inputs.candidate }}
        BUILD: ${{ inputs.build }}
        PROGRAM: ${{ inputs.program }}
        REPO: ${{ inputs.repo }}
        SCENARIO: ${{ inputs.scenario }}
        TOLERANCE: ${{ inputs.tolerance }}
        TIME_BUDGET: ${{ inputs.time-budget }}
        STRICT: ${{ inputs.strict }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/scripts/gate-action.sh"'
