// Where the views get their data. dashboard.js fills this in with requests to its server, and
// report.js with what the report's own file holds.

export const source = {
  /** `get(name, query)` gives a run, its images at a step, a sweep, an exploration or a comparison. */
  get: null,
  /** `address(kind, id, step)` is the link to one. A comparison's `step` is its second sweep. */
  address: null,
  /** `video(id)` gives the address of a run's video. */
  video: null,
  /** `render(id)` has a run's missing images and its video made. A report cannot. */
  render: null,
};
