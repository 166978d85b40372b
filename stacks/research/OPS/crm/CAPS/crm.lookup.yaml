description: Finds a customer by email address.
input:
  email: { description: the customer's address, required: true }
timeout: 10000
