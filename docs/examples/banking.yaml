# Short messages to a bank, by what the customer wants. The intents are eight of BANKING77's.
name: banking
version: 1
table: banking_intent

instructions: |-
  Pick the intent of a bank customer's message.
  card_arrival: waiting for a card to be delivered, or tracking it
  lost_or_stolen_card: a card is lost, missing or stolen
  transaction_charged_twice: a double, duplicate or repeated charge
  request_refund: wants money back, or to return or cancel a purchase
  passcode_forgotten: forgot the passcode or password, or wants to reset it
  terminate_account: wants to close or delete the account
  edit_personal_details: wants to change a name, address or other details
  exchange_rate: asks about currency exchange rates

schema:
  type: object
  required: [category, confidence]
  properties:
    category:
      type: string
      enum:
        - card_arrival
        - lost_or_stolen_card
        - transaction_charged_twice
        - request_refund
        - passcode_forgotten
        - terminate_account
        - edit_personal_details
        - exchange_rate
    confidence:
      type: number
      description: how sure you are, from 0 to 1

confidence:
  field: confidence
  ok: 0.85
  review: 0.6
  spot_check: 0.1

examples:
  - text: The app asks for my passcode and my mind has gone blank.
    answer: {category: passcode_forgotten, confidence: 0.97}
  - text: You posted my card ten days ago and the letterbox is still empty.
    answer: {category: card_arrival, confidence: 0.96}
  - text: Who decides the exchange rate when I pay in yen?
    answer: {category: exchange_rate, confidence: 0.98}
  - text: These boots don't fit, so I want to undo the order.
    answer: {category: request_refund, confidence: 0.8}
  - text: Someone took my bag on the train, card and all.
    answer: {category: lost_or_stolen_card, confidence: 0.97}
  - text: One coffee, yet two payments on the statement.
    answer: {category: transaction_charged_twice, confidence: 0.93}
  - text: I'm taking my business to another bank for good.
    answer: {category: terminate_account, confidence: 0.85}
  - text: You still have my old surname and street.
    answer: {category: edit_personal_details, confidence: 0.9}
  - text: Need a fresh password, the old one is rejected.
    answer: {category: passcode_forgotten, confidence: 0.9}
