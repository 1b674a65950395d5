# For the repository of Redis or Valkey: save it as .github/workflows/performance.yml.
name: Performance
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v5
        with:
          path: new
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.RESPMETER_REPOSITORY }} # OWNER/NAME of your copy of respmeter
          path: respmeter

      - run: make -C old -j4 BUILD_TLS=yes && make -C new -j4 BUILD_TLS=yes

      - uses: ./respmeter
        with:
          baseline: old/src/redis-server
          candidate: new/src/redis-server

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: performance-report
          path: respmeter-gate
