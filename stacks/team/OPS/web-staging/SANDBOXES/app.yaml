values:
  PORT: "3000"
  LOG_LEVEL: debug
env:
  SESSION_KEY: secret:SESSION_KEY
