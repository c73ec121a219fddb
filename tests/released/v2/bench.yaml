# A version 2 config. Its images and models come from tests/squares.py: see `write_inputs` in tests/frozen.py.
benchmark:
  formats: [onnx_fp32, onnx_fp16]
  preprocessing: [native]
  baselines: [prior, nearest]
  corruptions: [jpeg]
  severities: [5]
  head_to_head_seconds: 1
  load: {streams: {fps: 100, p95_ms: 500}, seconds: 0.2}
requirements:
  p95_ms: 5000
  streams: 1
  map: 30
  classes: {red: {recall: 0.3}}
  licences: [MIT]
datasets:
  squares:
    annotations: squares/labels.json
    images: squares/images
    metadata: squares/metadata.csv
    group_by: clip
    stratify: [camera]
    split: {train: 0.3, val: 0.2, test: 0.5}
    edge_cases: hard
models:
  blunt: {family: yolov8, weights: blunt.onnx, trained_on: none, licence: MIT}
  ready/made: {predictions: ready.json}
protocol: {warmup: 2, iterations: 5, resamples: 50, seed: 3}
