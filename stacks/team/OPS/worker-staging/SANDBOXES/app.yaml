values:
  PORT: "9000"
  LOG_LEVEL: debug
env:
  DATABASE_URL: secret:DATABASE_URL
  QUEUE_TOKEN: secret:QUEUE_TOKEN
