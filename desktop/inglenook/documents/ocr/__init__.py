"""Reading the text in pictures of pages, with PP-OCRv6 on onnxruntime. Only a child process imports the networks."""
