version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
formatters:
  enable: [gofmt]
