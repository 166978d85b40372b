description: starts sub-tasks
capabilities: [research.subtask]
