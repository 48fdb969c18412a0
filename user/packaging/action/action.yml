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
  builder:
    description: What builds bursar if it is neither on the PATH nor cached. docker, podman or buildah.
    default: docker
  build-base:
    description: The image to compile in, Debian 13 with GCC 16. By default the Containerfile's.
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
    - name: Look for bursar
      id: needed
      shell: bash
      env:
        INPUT_BUILD_BASE: ${{ inputs.build-base }}
      run: |
        command -v bursar && exit
        key=$("$GITHUB_ACTION_PATH/cache-key")
        echo "key=$key" >>"$GITHUB_OUTPUT"
    - name: Restore the build
      id: cache
      if: steps.needed.outputs.key
      uses: actions/cache/restore@v6
      with:
        key: ${{ steps.needed.outputs.key }}
        path: ${{ runner.temp }}/bursar-image
    - name: Install bursar
      if: steps.needed.outputs.key
      shell: bash
      env:
        INPUT_BUILDER: ${{ inputs.builder }}
        INPUT_BUILD_BASE: ${{ inputs.build-base }}
      run: '"$GITHUB_ACTION_PATH/install"'
    # Saved at once: plain actions/cache would keep nothing from a job that fails.
    - name: Save the build
      if: steps.needed.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        key: ${{ steps.needed.outputs.key }}
        path: ${{ runner.temp }}/bursar-image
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
