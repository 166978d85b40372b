values:
  PORT: "3000"
  LOG_LEVEL: info
env:
  SESSION_KEY: secret:SESSION_KEY
