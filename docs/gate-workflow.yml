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
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v5
        with:
          path: new
      - uses: actions/checkout@v5
        with:
          # A public copy of respmeter. It is written out, since a pull request from a fork gets no variables.
          repository: OWNER/respmeter
          path: respmeter

      - id: build
        run: |
          for side in old new; do
            make -C "$side" -j4 BUILD_TLS=yes
            server=$side/src/valkey-server
            [ -x "$server" ] || server=$side/src/redis-server
            echo "$side=$server" >> "$GITHUB_OUTPUT"
          done

      - uses: ./respmeter
        with:
          baseline: ${{ steps.build.outputs.old }}
          candidate: ${{ steps.build.outputs.new }}

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: performance-report
          path: respmeter-gate
