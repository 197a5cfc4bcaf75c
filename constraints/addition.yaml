# Two numbers of two digits each, and their sum.
variables:
  - a[2]: 0..9
  - b[2]: 0..9
derived:
  - s[3]: 0..9
constraints:
  sum: number(a) + number(b) == number(s)
