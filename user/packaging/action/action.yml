name: bursar
description: Run a step under budgets that a busy runner cannot trip, and find what it leaks.
inputs:
  run:
    description: The commands, run by bash with -e and -o pipefail.
    required: true
  options:
    description: Options of `bursar run`, such as "--cpu 5m --stall 1m --leaks". Quotes group words.
    default: ''
  reports:
    description: The folder for report.json, report.xml (JUnit) and report.html.
    default: bursar-reports
  working-directory:
    description: Where the commands run.
    default: .
  compare-with:
    description: A folder of reports from the main branch. The step fails if this run is heavier.
    default: ''
  compare-options:
    description: Options of `bursar compare`, such as "--measures cpu,memory".
    default: ''
outputs:
  comparison:
    description: ok, heavier or too_little_data; empty without compare-with, or if the run did not pass.
    value: ${{ steps.run.outputs.comparison }}
  verdict:
    description: ok, failed, over_budget, leak or incomplete.
    value: ${{ steps.run.outputs.verdict }}
runs:
  using: composite
  steps:
    - name: Install bursar
      shell: bash
      run: |
        command -v bursar && exit
        cd "$GITHUB_ACTION_PATH/../../.."
        sudo tests/scripts/install-deps tests/deps/build.txt
        user/packaging/action/install
    - name: Run under bursar
      id: run
      shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_COMPARE_WITH: ${{ inputs.compare-with }}
        INPUT_COMPARE_OPTIONS: ${{ inputs.compare-options }}
      # On a cancel or a timeout the runner signals only this PID.
      run: exec "$GITHUB_ACTION_PATH/run"
