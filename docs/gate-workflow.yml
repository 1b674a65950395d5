# For the repository of Redis or Valkey: save it as .github/workflows/performance.yml, and fill in OWNER.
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
          fetch-depth: 2 # the pull request merged into its base, and that base

      - uses: OWNER/respmeter@main
        with:
          baseline: git:HEAD^
          candidate: git:HEAD
          build: make -j4 BUILD_TLS=yes
          program: src/redis-server # or src/valkey-server

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: performance-report
          path: respmeter-gate
