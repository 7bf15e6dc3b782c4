"""Models as ONNX graphs of plain tensor operators, which any runtime has, in either precision."""
