description: looks customers up
capabilities: [crm.lookup]
