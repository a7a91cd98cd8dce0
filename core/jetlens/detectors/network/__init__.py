"""Running a user's own trained network, from torch or ONNX, as a detector."""
