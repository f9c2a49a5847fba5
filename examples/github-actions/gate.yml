name: Gate the prompt

on:
  pull_request:
    paths: [prompt.md]

permissions:
  contents: read

env:
  SURFACE: prompt.md # the file or folder under test, as in `paths` above
  MARGIN: "" # empty: it must be better. Or a loss that you accept, such as 0.05

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the pull request's merge commit, and the base as its first parent
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        env:
          SOURCE: ${{ vars.CRUCIBLE_SOURCE }}
        run: python -m pip install "crucible-jev @ ${SOURCE:?Set the repository variable CRUCIBLE_SOURCE}"

      - name: Take crucible.toml and the cases from the base
        run: git switch --detach HEAD^1

      - name: Compare
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >
          crucible compare HEAD "$GITHUB_SHA" --only "$SURFACE" ${MARGIN:+--margin "$MARGIN"}
          --require-keep --output "$GITHUB_STEP_SUMMARY"
