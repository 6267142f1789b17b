# An array of any number of dimensions. The last index varies fastest: in an array of shape
# (points, joints), the value for point i and joint j is data[i * joints + j].

uint32[] shape
float64[] data
