# Software subscriptions, in Chinese or English: who writes, about what, and which invoices.
name: saas
version: 1
table: ticket_info

instructions: >-
  Extract from a software support ticket's own words. Guess nothing; use null for what it doesn't say.

schema:
  type: object
  required: [customer_name, customer_email, invoice_ids, category, urgency, sentiment, summary, needs_human]
  properties:
    customer_name:
      title: Customer
      type: [string, "null"]
      description: as written, or null
      maxLength: 200
      grounded: true
      null_if: &absent ["", "null", none, N/A, unknown, not provided, 无, 未知, 未提供]
    customer_email:
      title: Email
      type: [string, "null"]
      description: as written, or null
      pattern: '^[\p{Latin}\w][\p{Latin}\w.%+&=''-]*@([\p{Latin}\d-]+\.)+[\p{Latin}\d-]+$'
      maxLength: 254
      grounded: true
      null_if: *absent
    invoice_ids:
      title: Invoices
      type: array
      items: {type: string}
      description: each INV-dddd-dddddd
      matches: 'INV-[0-9]{4}-[0-9]{6}'
    category:
      title: Category
      type: string
      enum: [billing, technical, account, other]
      description: billing for invoices, charges and plans; technical for errors and features; account for logins and users
      fallback: other
    urgency:
      title: Urgency
      type: integer
      description: 1 (low) to 5; at least 4 for overcharging, lock-out or data loss
      minimum: 1
      maximum: 5
    sentiment:
      title: Sentiment
      type: string
      enum: [positive, neutral, negative, angry]
      description: neutral unless the writer shows a feeling
    summary:
      title: Summary
      type: string
      description: one sentence in the ticket's language, within 40 Chinese characters or 25 words, nothing inferred
      minLength: 1
      maxLength: 300
    needs_human:
      title: Needs a person
      type: boolean
      description: true for refunds, legal matters or escalation

category: category
