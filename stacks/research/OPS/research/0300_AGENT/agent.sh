# Stands in for an agent's loop: it hands its one question, on stdin, to a sub-task.
exec "$TXCO_BIN" caps call research.subtask --input -
