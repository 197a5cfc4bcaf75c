variables: [logic, ml, nesy]
constraints:
  - nesy -> logic
