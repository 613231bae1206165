# Long complaints about financial companies, by product. The products are six of the CFPB's.
name: cfpb
version: 1
table: complaint_product

instructions: |-
  Name the financial product that a consumer's complaint is about.
  mortgage: a home loan, escrow, refinancing or foreclosure
  student_loan: a loan for school or college
  checking_or_savings: a bank account, deposit, check, overdraft or debit card
  debt_collection: a collector or collection agency demands payment
  credit_or_prepaid_card: a credit, store, gift or prepaid card
  credit_reporting: errors in a report of Equifax, Experian or TransUnion

schema:
  type: object
  required: [product, category, confidence]
  properties:
    # Without this first step, a small model gives nearly every complaint the same category.
    product:
      type: string
      description: the product or service complained of, in two or three words
      stored: false
    category:
      type: string
      enum: [mortgage, student_loan, checking_or_savings, debt_collection, credit_or_prepaid_card, credit_reporting]
    confidence:
      type: number
      description: how sure you are, from 0 to 1

confidence:
  field: confidence
  ok: 0.85
  review: 0.6
  spot_check: 0.1

examples:
  - text: The bureau lists two accounts that aren't mine, and my dispute went unanswered.
    answer: {product: credit report, category: credit_reporting, confidence: 0.9}
  - text: My Visa was billed for a hotel that I never booked, and the bank won't reverse it.
    answer: {product: credit card, category: credit_or_prepaid_card, confidence: 0.9}
  - text: An agency rings daily about an old phone bill, and has sent no proof that I owe it.
    answer: {product: debt collector, category: debt_collection, confidence: 0.9}
  - text: The branch held my paycheck for nine days and then charged overdraft fees.
    answer: {product: checking account, category: checking_or_savings, confidence: 0.9}
  - text: Since I graduated, my servicer has twice lost my repayment plan and marked me late.
    answer: {product: student loan, category: student_loan, confidence: 0.9}
  - text: The lender paid our property tax late, and now our house payment has jumped.
    answer: {product: home loan, category: mortgage, confidence: 0.9}
