#!/bin/sh
# A stand-in for each of the three services.
echo "listening on $PORT, logging at $LOG_LEVEL, with ${DATABASE_URL:-$SESSION_KEY}"
