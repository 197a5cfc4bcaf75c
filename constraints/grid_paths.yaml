# The true edges form one simple path between the two true ends.
variables:
  - edge[24]
  - end[16]
graphs:
  city: grid(4, 4)
constraints:
  route: path(city, edge, end)
