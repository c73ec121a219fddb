# 500 images of COCO val2017, and small models. SSDlite needs the `torch` extra.
benchmark:
  datasets: [coco_val2017]
  models: [yolox_nano, yolox_tiny, ssdlite320_mobilenet_v3_large]
  preprocessing: [uniform, native]

datasets:
  coco_val2017: {limit: 500}
