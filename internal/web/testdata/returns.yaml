# A field of every kind, for the form.
name: returns
version: 1
table: returns
instructions: Extract the return request.
schema:
  type: object
  required: [reason, bought_on, severity, items, address, contact, codes, refund]
  properties:
    reason: {title: Reason, type: string, enum: [damaged, wrong item, changed mind]}
    bought_on: {title: Bought on, type: [string, "null"], format: date}
    severity: {title: Severity, type: integer, minimum: 1, maximum: 5, description: 1 (low) to 5}
    items:
      title: Items
      type: array
      items:
        type: object
        required: [sku, quantity, faults]
        properties:
          sku: {type: [string, "null"], grounded: true}
          quantity: {type: integer, minimum: 1}
          faults: {type: array, items: {type: string}}
    address:
      title: Address
      type: [object, "null"]
      required: [city, post.code]
      properties:
        city: {type: [string, "null"]}
        post.code: {type: [string, "null"]}
    contact:
      title: Contact
      anyOf: [{type: integer}, {type: array, items: {type: string}}, {type: "null"}]
    codes: {title: Vouchers, type: [array, "null"], items: {type: string}}
    refund: {title: Refund, type: [boolean, "null"]}
category: reason
always_review: [damaged]
