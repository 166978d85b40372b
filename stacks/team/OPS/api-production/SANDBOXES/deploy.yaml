description: publishes a release of the api
env:
  DEPLOY_TOKEN: secret:DEPLOY_TOKEN
