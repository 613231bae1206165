# Long complaints about financial companies, by product. The products are six of the CFPB's.
name: cfpb
version: 1
table: complaint_product

instructions: |-
  Pick the financial product that a consumer's complaint is about.
  credit_reporting: errors on a credit report; Equifax, Experian or TransUnion
  debt_collection: a collector or collection agency demands payment of a debt
  mortgage: a home loan, escrow, refinancing or foreclosure
  credit_or_prepaid_card: a credit, store, gift or prepaid card
  checking_or_savings: a bank account, deposit, check, overdraft or debit card
  student_loan: a loan for school or college

schema:
  type: object
  required: [category, confidence]
  properties:
    category:
      type: string
      enum: [credit_reporting, debt_collection, mortgage, credit_or_prepaid_card, checking_or_savings, student_loan]
    confidence:
      type: number
      description: how sure you are, from 0 to 1

confidence:
  field: confidence
  ok: 0.85
  review: 0.6
  spot_check: 0.1
