variables: [logic, ml, nesy]
constraints:
  - exactly_one(logic, ml, nesy)
  - nesy -> logic
