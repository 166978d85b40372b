#!/bin/sh
# A stand-in for a deploy script.
echo "deploying with ${DEPLOY_TOKEN:?}"
