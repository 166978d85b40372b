description: Looks one customer up in a sub-task, under a narrower grant than the caller's.
input:
  email: { description: the customer's address, required: true }
entry: 1000
