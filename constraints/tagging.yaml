# Tags that form whole spans, of which there is usually one at least.
variables:
  - tag[..16]: [O, B, I]
constraints:
  spans: regular(tag, "(O | B I*)*")
  usually: {rule: 'any(t == B for t in tag)', cost: 2.0}
scores:
  step: transitions(tag)
