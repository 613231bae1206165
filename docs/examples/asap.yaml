# Chinese restaurant reviews: the writer's view overall, of the staff and of the food. The labels are ASAP's.
name: asap
version: 1
table: restaurant_review

instructions: Read a Chinese restaurant review, and say what its writer thinks.

schema:
  type: object
  required: [sentiment, staff_attitude, dish_taste, confidence]
  properties:
    sentiment:
      type: string
      enum: [positive, neutral, negative]
      description: the review as a whole
    staff_attitude:
      type: string
      enum: [positive, neutral, negative, not_mentioned]
      description: the staff's manner (服务, 态度); not_mentioned if the review says nothing of it
    dish_taste:
      type: string
      enum: [positive, neutral, negative, not_mentioned]
      description: how the food tastes (味道, 口味); neutral if mixed
    confidence:
      type: number
      description: how sure you are, from 0 to 1

category: sentiment

confidence:
  field: confidence
  ok: 0.85
  review: 0.6
  spot_check: 0.1
