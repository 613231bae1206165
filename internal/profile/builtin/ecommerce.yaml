# Chinese online retail: what the customer wants, how urgently, and about which order.
name: ecommerce
version: 1
table: ticket_classification

instructions: 按原文分类工单，不猜，无则null。

schema:
  type: object
  required: [category, urgency, order_id, need_human, confidence, summary]
  properties:
    category:
      title: 类别
      type: string
      enum: [物流查询, 退换货, 售前咨询, 投诉, 其他]
      description: 不明则其他
      aliases: {物流: 物流查询}
      fallback: 其他
    urgency:
      title: 紧急度
      type: string
      enum: [高, 中, 低]
      description: 资金损失、人身安全、付款未发货为高，影响使用为中
    order_id:
      title: 订单号
      type: [string, "null"]
      description: null或8-20位数字
      pattern: '^[0-9]{8,20}$'
      grounded: true
      null_if: ["", "null", none, N/A, 无, 没有, 未提供, 未提及]
    need_human:
      title: 需要人工
      type: boolean
      description: 投诉、索赔或情绪激烈
    confidence:
      title: 置信度
      type: number
      description: 0-1
      minimum: 0
      maximum: 1
    summary:
      title: 摘要
      type: string
      description: 一句话60字内
      minLength: 1
      maxLength: 60

category: category

rules:
  - check: 'category != "投诉" || need_human'
    field: need_human
    message: must be true for a complaint
    action: retry_once
  # Asking again would invite an invented number.
  - check: 'category != "物流查询" || order_id != null'
    field: order_id
    message: a delivery question has no order number
    action: review
  - check: 'order_id == null || !order_id.matches("^(86|0086)?1[3-9][0-9]{9}$")'
    field: order_id
    message: looks like a mobile number
    action: review

confidence:
  field: confidence
  ok: 0.85
  review: 0.6
  spot_check: 0.1
