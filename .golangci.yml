version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, lll, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    lll: {line-length: 120, tab-width: 4}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
