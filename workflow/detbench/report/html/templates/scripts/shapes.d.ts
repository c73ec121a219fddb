// Generated from report/html/shapes.py by tests/page_types.py.

export type Mark = {
  status: "fail" | "not checked" | "pass" | "unsure" | "waived",
  text: string,
  note: string,
};

export type Answer = {
  hardware: string | null,
  run: number,
  headline: string,
  reason: string,
  verdict: string,
  stated: Array<Mark>,
  losers: Array<string>,
};

export type Requirement = {
  name: string,
  limit: string,
};

export type RunKey = {
  dataset: string,
  model: string,
  preprocessing: string | null,
  format: string | null,
  hardware: string | null,
  image_size: number | null,
  tiling: number | null,
};

export type RunWarning = {
  kind: "baseline" | "boxes_only" | "collapsed" | "detection_cap" | "failed" | "image_size" | "leak" | "likely_leak" | "misread" | "missing_classes" | "near_zero" | "no_interval" | "not_measured" | "note" | "precision" | "predictions" | "published" | "skipped" | "small_sample" | "threshold" | "timing" | "unknown_training",
  text: string,
};

export type Run = {
  key: RunKey,
  kind: "baseline" | "model",
  status: "failed" | "ok" | "skipped",
  note: string | null,
  input_size: string | null,
  images: number | null,
  rank: number | null,
  map: number | null,
  map50: number | null,
  map75: number | null,
  map_small: number | null,
  map_medium: number | null,
  map_large: number | null,
  map_corrected: number | null,
  map_low: number | null,
  map_high: number | null,
  map_at_speed_conf: number | null,
  mar: number | null,
  tied_with: string | null,
  best_baseline: string | null,
  baseline_margin: number | null,
  baseline_margin_low: number | null,
  baseline_margin_high: number | null,
  worst_subgroup: string | null,
  worst_subgroup_map: number | null,
  preprocess_ms: number | null,
  inference_ms: number | null,
  postprocess_ms: number | null,
  total_ms: number | null,
  total_p50_ms: number | null,
  total_p95_ms: number | null,
  total_p99_ms: number | null,
  fps: number | null,
  total_ms_low: number | null,
  total_ms_high: number | null,
  threshold: number | null,
  threshold_precision: number | null,
  threshold_recall: number | null,
  false_positives_per_image: number | null,
  fp32_diff: number | null,
  fp32_diff_low: number | null,
  fp32_diff_high: number | null,
  fp32_retained: number | null,
  mpc: number | null,
  rpc: number | null,
  published_map: number | null,
  parameters: number | null,
  file_mb: number | null,
  peak_memory_mb: number | null,
  other_cpu_load: number | null,
  gpu_clock_mhz: number | null,
  gpu_energy_mj: number | null,
  gpu_memory_mb: number | null,
  gpu_throttled: boolean | null,
  gpu_other_processes: number | null,
  threads: number | null,
  licence: string | null,
  source_sha256: string | null,
  artifact_sha256: string | null,
  dataset_sha256: string | null,
  machine: string | null,
  cpu: string | null,
  gpu: string | null,
  versions: string | null,
  protocol: string | null,
  warnings: Array<RunWarning>,
  timed_at: string | null,
  streams: number | null,
  head_to_head_ms: number | null,
  total_p95_ms_low: number | null,
  total_p95_ms_high: number | null,
  verdict: "fail" | "pass" | "unsure" | null,
  recommended: boolean | null,
  fold_map_min: number | null,
  fold_map_max: number | null,
  fold_map_sd: number | null,
  production_map: number | null,
  production_map_corrected: number | null,
  production_map_low: number | null,
  production_map_high: number | null,
  shipped_false_positives: number | null,
  shipped_false_positives_low: number | null,
  shipped_false_positives_high: number | null,
  judged_p95_ms: number | null,
  timing_disturbed: boolean | null,
  load_ms: number | null,
  board: string | null,
  temperature_c: number | null,
  throttled: boolean | null,
  accelerator: string | null,
  accelerator_share: number | null,
  cuda_graphs: boolean | null,
  task: "detect" | "obb" | "pose" | "segment" | null,
  box_map: number | null,
  probiou_map: number | null,
};

export type RunLine = {
  id: string,
  name: string,
  series: string,
  family: string,
  variant: string,
  argument: string,
  outcome: string,
  on_front: boolean,
  is_paired: boolean,
  weakest: string | null,
  weakest_map: number | null,
  row: Run,
  cells: Array<Array<Mark>>,
};

export type Sentence = {
  view: string,
  text: string,
  hardware: string | null,
};

export type Summary = {
  name: string,
  description: string,
  images: number,
  sha256: string,
  most_p95_ms: number | null,
  least_map: number | null,
  answers: Array<Answer>,
  requirements: Array<Requirement>,
  runs: Array<RunLine>,
  baselines: Array<string>,
  urgent: Array<string>,
  remarks: Array<string>,
  sentences: Array<Sentence>,
};

export type Project = {
  results: string,
  figures: Record<string, string>,
  summaries: Array<Summary>,
};

export type Part = {
  key: string,
  name: string,
  boxes: number,
};

export type ClassFigures = [
  ap: number | null,
  precision: number | null,
  recall: number | null,
];

export type SubgroupRow = {
  attribute: string,
  value: string,
  images: number,
  boxes: number,
  map: number | null,
  map_corrected: number | null,
  map_low: number | null,
  map_high: number | null,
  map_expected: number | null,
  collapsed: boolean,
  note: string | null,
  retained: number | null,
  retained_low: number | null,
  retained_high: number | null,
};

export type ErrorRow = {
  type: string,
  count: number,
  map50_lost: number,
};

export type Confusion = {
  classes: Array<number>,
  counts: Array<Array<number>>,
};

export type RobustnessRow = {
  corruption: string,
  severity: number,
  map: number | null,
  map_corrected: number | null,
  map_low: number | null,
  map_high: number | null,
  retained: number | null,
  retained_low: number | null,
  retained_high: number | null,
};

export type FoldRow = {
  fold: number,
  images: number,
  groups: number,
  boxes: number,
  map: number | null,
};

export type ThroughputRow = {
  scenario: "Offline" | "Server" | "SingleStream",
  batch_size: number,
  workers: number,
  status: "failed" | "ok" | "skipped",
  images_per_s: number | null,
  mean_ms: number | null,
  p50_ms: number | null,
  p90_ms: number | null,
  p95_ms: number | null,
  p99_ms: number | null,
  limit_ms: number | null,
  images: number | null,
  valid: boolean | null,
  note: string | null,
};

export type CameraRow = {
  batch_size: number,
  workers: number,
  fps: number,
  limit_ms: number,
  status: "failed" | "ok" | "skipped",
  streams: number | null,
  frames: number | null,
  p50_ms: number | null,
  p95_ms: number | null,
  holds: boolean | null,
  note: string | null,
  video: string | null,
};

export type Counts = [
  subgroup: number,
  label: number,
  labels: number,
  hits: Array<number>,
  false_positives: Array<number>,
];

export type Found = [
  label: number,
  x: number,
  y: number,
  width: number,
  height: number,
  percent: number,
  step: number,
  outcome: number,
  error: number,
  label_id: number,
  subgroups: number,
  path: string,
];

export type RunObjects = {
  counts: Array<Counts>,
  found: number,
  boxes: Array<Array<Found>>,
};

export type RunDetails = {
  classes: Array<ClassFigures>,
  subgroups: Array<SubgroupRow>,
  curve: Array<number>,
  errors: Array<ErrorRow>,
  missed: number,
  confusion: Confusion,
  robustness: Array<RobustnessRow>,
  folds: Array<FoldRow>,
  throughput: Array<ThroughputRow>,
  cameras: Array<CameraRow>,
  objects: RunObjects | null,
};

export type Pairs = {
  runs: number,
  margins: Array<number | null>,
  time_factors: Array<number | null>,
  found_by_both: Array<number>,
  class_margins: Array<Array<number> | null>,
  subgroup_margins: Array<Array<number> | null>,
};

export type Label = [
  label: number,
  x: number,
  y: number,
  width: number,
  height: number,
  label_id: number,
  counted: boolean,
  subgroups: Array<string>,
  path: string,
];

export type LabelErrorRow = {
  dataset: string,
  file: string,
  class: string,
  x: number,
  y: number,
  width: number,
  height: number,
  models: number,
  score: number,
  label_class: string | null,
  image_width: number | null,
  image_height: number | null,
};

export type LeakedPairRow = {
  dataset: string,
  file: string,
  split: string,
  other_file: string,
  other_split: string,
  similarity: number,
  exact: boolean,
};

export type LeakageRow = {
  dataset: string,
  model: string,
  map_leaky: number | null,
  map_grouped: number | null,
  gap: number | null,
  gap_low: number | null,
  gap_high: number | null,
  note: string | null,
};

export type CoverageRow = {
  dataset: string,
  condition: string,
  attribute: string,
  value: string,
  production_share: number,
  scored_share: number,
  production_images: number,
  scored_images: number,
  differs: boolean,
  covered: boolean,
};

export type LoadSection = {
  headers: Array<string>,
  rows: Array<Array<string>>,
  on_cameras: Array<string>,
  on_throughput: Array<string>,
  notes: Array<string>,
  legend: string,
};

export type Details = {
  classes: Array<Part>,
  subgroups: Array<Part>,
  runs: Array<RunDetails>,
  pairs: Pairs,
  thresholds: Array<number>,
  speed_step: number,
  outcomes: Array<"false_positive" | "hit" | "ignored" | "missed">,
  error_types: Array<string>,
  label_subgroups: Array<string>,
  labels: Array<Array<Label>>,
  label_errors: Array<LabelErrorRow>,
  label_error_count: number,
  leaked_pairs: Array<LeakedPairRow>,
  leaked_pair_count: number,
  pairs_with_train: number,
  leakage: Array<LeakageRow>,
  coverage: Array<CoverageRow>,
  load: LoadSection | null,
};

export type Crop = {
  x: number,
  y: number,
  width: number,
  height: number,
  jpeg: string,
};

export type Photo = {
  file: string,
  width: number,
  height: number,
  jpeg: string,
  crops: Array<Crop>,
  subgroups: Array<string>,
  conditions: Array<string>,
};

export type Box = {
  class: string,
  x: number,
  y: number,
  width: number,
  height: number,
  score: number | null,
};

export type JudgedBox = {
  kind: "false_positive" | "hit" | "ignored" | "missed" | "detection" | "label",
  box: Box,
};

export type Panel = {
  title: string,
  boxes: Array<JudgedBox>,
};

export type Picture = {
  section: string,
  caption: string,
  photo: Photo,
  panels: Array<Panel>,
};

export type Photos = {
  gallery: Array<Photo>,
  pictures: Array<Picture>,
};
