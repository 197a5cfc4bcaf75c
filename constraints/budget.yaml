# What to pack for a hike.
variables: [tent, stove, fuel, camera, tripod, Rain Jacket]
constraints:
  weight: 5*tent + 2*stove + fuel + 2*camera + 3*tripod + "Rain Jacket" <= 9
  shelter: tent or "Rain Jacket"
  cooking: stove <-> fuel
  photos: tripod -> camera
