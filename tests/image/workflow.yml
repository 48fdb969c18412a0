# For actionlint, which checks the inputs and outputs against action.yml.
on: push
jobs:
  test:
    runs-on: ubuntu-22.04
    steps:
      - id: check
        uses: ./bursar/user/packaging/action
        with:
          builder: docker
          build-base: gcc:16-trixie
          options: --cpu 10m --stall 2m --leaks
          run: make check
      - run: echo '${{ steps.check.outputs.verdict }} ${{ steps.check.outputs.comparison }}'
