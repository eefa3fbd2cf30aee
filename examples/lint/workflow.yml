# Copy this to .github/workflows/accelc.yml. It shows accelc's findings on each pull request's own lines.
# Set the repository's variable ACCELC_WHEEL to the URL of a wheel, or to git+ and the URL of accelc's repository.
name: accelc
on: [pull_request]
permissions:
  contents: read
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$WHEEL"
        env:
          WHEEL: ${{ vars.ACCELC_WHEEL }}
      - run: accelc lint --message-format github
