// Reduces each segment to a few numbers, so that counts never have to leave the device.
// One warp a segment. Differences of shares are integers over the denominator n * m.
//
// Uses: measure_buffer.cu

// G of a count among a total, against a known share.
__device__ inline double g_of_share(double count, double total, double share) {
  const double expected = total * share, rest = total - count;
  return (count ? 2 * count * log(count / expected) : 0) +
         (rest ? 2 * rest * log(rest / (total - expected)) : 0);
}

// The label or tail whose share differs most clearly. Each lane is offered its own in rising order.
struct SharePick {
  double priority = 0;
  u32 place = 0, count = 0;

  __device__ void offer(u32 offered, double ours, u32 candidate, double n, double m, double clear_g) {
    if (!ours || ours == n) return;  // the runs test what the original lacks
    double theirs = candidate;
    if (2 * (ours + theirs) > n + m) ours = n - ours, theirs = m - theirs;
    const double both = ours + theirs, apart = fabs(ours * m - theirs * n);
    // G is at most twice Pearson's statistic, which takes no logarithm.
    if (apart * apart <= both * (n + m - both) * (LEAST_SHARE_G / 2 * n * m / (n + m))) return;
    const double g = g_of_share(ours, n, both / (n + m)) + g_of_share(theirs, m, both / (n + m));
    const bool is_doubled = greater(ours * m, theirs * n) >= 2 * lesser(ours * m, theirs * n);
    const double ranked = is_doubled && g > clear_g ? DOUBLED_PRIORITY * (1 + apart / (n * m)) : g;
    if (g > LEAST_SHARE_G && ranked > priority) priority = ranked, place = offered + 1, count = candidate;
  }

  __device__ void write(const SegmentMeasures& out) {
    const bool is_best = priority == lanes_max(priority);
    const u32 first = ~lanes_max(is_best ? ~place : 0u);
    if (first && first == place) out.put(SHARE_PLACE, place), out.put(SHARE_COUNT, count);
  }
};

struct BinSums {
  SharePick share;
  i64 ks = 0, tv = 0, outside = 0;
  double hellinger = 0;
  bool wants_hellinger;

  __device__ BinSums(const SegmentMeasures& out) : wants_hellinger(out.wants(HELLINGER)) {}

  __device__ void add_bin(i64 original, i64 candidate, i64 n, i64 m) {
    tv += magnitude(original * m - candidate * n);
    if (!wants_hellinger) return;
    double gap = sqrt((double)original / n) - sqrt((double)candidate / m);
    hellinger += gap * gap;
  }

  __device__ void add_edge(i64 original, i64 candidate, i64 n, i64 m) {
    ks = greater(ks, magnitude(original * m - candidate * n));
  }

  __device__ void write(i64 m, const SegmentMeasures& out) {
    ks = lanes_max(ks), tv = lanes_sum(tv), outside = lanes_sum(outside);
    hellinger = lanes_sum(hellinger);
    share.write(out);
    if (lane_index()) return;
    out.put(COUNT, m), out.put(KS, ks), out.put(KS_EXACT, ks);
    out.put(TV, tv), out.put(OUTSIDE, outside), out.put_real(HELLINGER, hellinger);
  }
};

struct LabelSums : BinSums {
  u32 new_labels = 0, new_label = 0, lost = 0, lost_label = 0, once = 0, twice = 0;
  double spread = 0;

  __device__ LabelSums(const SegmentMeasures& out) : BinSums(out) {}

  __device__ void add_label(i64 original, i64 candidate, i64 n, i64 m) {
    add_bin(original, candidate, n, m);
    spread += sqrt((double)(original + candidate) * (n + m - original - candidate));
    once += candidate == 1, twice += candidate == 2;
    if (!original) ++new_labels, new_label = greater<u32>(new_label, candidate);
    if (!candidate) lost += original, lost_label = greater<u32>(lost_label, original);
  }

  __device__ void write(i64 m, const SegmentMeasures& out) {
    new_labels = lanes_sum(new_labels), new_label = lanes_max(new_label);
    lost = lanes_sum(lost), lost_label = lanes_max(lost_label);
    once = lanes_sum(once), twice = lanes_sum(twice), spread = lanes_sum(spread);
    BinSums::write(m, out);
    if (lane_index()) return;
    out.put(NEW_LABELS, new_labels), out.put(NEW_LABEL, new_label);
    out.put(LOST, lost), out.put(LOST_LABEL, lost_label);
    out.put(LABELS_ONCE, once), out.put(LABELS_TWICE, twice);
    out.put_real(LABEL_SPREAD, spread);
  }
};

// Numeric columns. The last `edges` of a segment's cumulative counts are at the grid's edges,
// and `expected` holds the original's. Those at the tails' cuts follow the first two.
__global__ void measure_bins(const u32* __restrict__ cumulative, i64 segments, i64 width,
                             const u32* __restrict__ expected, const i64* __restrict__ edge_counts,
                             i64 columns, i64 edges, const u32* __restrict__ tails, i64 cuts,
                             const double* __restrict__ clear_g, BUFFER_PARAMETERS) {
  i64 segment = warp_index(), column = segment % columns;
  int last = edge_counts[column];
  if (segment >= segments || !last) return;
  const u32* in_tails = cumulative + segment * width + 2;
  cumulative += (segment + 1) * width - edges, expected += column * edges;
  i64 n = expected[last], m = cumulative[last];
  BinSums sums(MEASURES_OF(segment));
  for (int bin = lane_index(); m && bin <= last; bin += WARP) {
    i64 count = cumulative[bin] - (bin ? cumulative[bin - 1] : 0);
    sums.add_edge(expected[bin], cumulative[bin], n, m);
    sums.add_bin(expected[bin] - (bin ? expected[bin - 1] : 0), count, n, m);
    if (bin == 0 || bin == last) sums.outside += count;
  }
  for (int cut = lane_index(); m && cut < cuts; cut += WARP)
    sums.share.offer(cut, tails[column * (cuts + 1) + cut], in_tails[cut], n, m, clear_g[column]);
  sums.write(m, MEASURES_OF(segment));
}

// Categorical columns, from sorted label codes. Each lane looks up one of the original's labels.
// Whatever lies before it, back to the previous one, is labels that the original lacks.
// `sorted` holds `sorted_columns` of each candidate: all of them, or the categorical ones.
template <class T>
__global__ void measure_labels(const T* __restrict__ sorted, i64 sorted_columns, i64 rows,
                               const double* __restrict__ labels,
                               const i64* __restrict__ label_cumulative,
                               const i64* __restrict__ label_offsets,
                               const i64* __restrict__ label_columns, i64 label_column_count,
                               i64 candidates, i64 columns, const double* __restrict__ clear_g,
                               BUFFER_PARAMETERS) {
  i64 candidate = warp_index() / label_column_count, which = warp_index() % label_column_count;
  if (candidate >= candidates) return;
  i64 segment = candidate * columns + label_columns[which];
  i64 label_count = label_offsets[which + 1] - label_offsets[which];
  sorted += (sorted_columns == columns ? segment : warp_index()) * rows;
  labels += label_offsets[which], label_cumulative += label_offsets[which];
  i64 n = label_cumulative[label_count - 1], m = count_up_to(sorted, 0, rows, infinity());
  LabelSums sums(MEASURES_OF(segment));
  for (i64 first = 0; m && first <= label_count; first += WARP) {
    i64 label = first + lane_index(), unseen_start = 0, unseen_end = 0;
    if (label <= label_count) {
      unseen_start = label ? count_up_to(sorted, 0, m, labels[label - 1]) : 0;
      unseen_end = label < label_count ? count_below(sorted, unseen_start, m, labels[label]) : m;
      sums.outside += unseen_end - unseen_start;
    }
    if (label < label_count) {
      i64 before = label ? label_cumulative[label - 1] : 0;
      i64 end = count_up_to(sorted, unseen_end, m, labels[label]);
      sums.add_edge(before, unseen_end, n, m);
      sums.add_edge(label_cumulative[label], end, n, m);
      sums.add_label(label_cumulative[label] - before, end - unseen_end, n, m);
      sums.share.offer(label, label_cumulative[label] - before, end - unseen_end, n, m,
                       clear_g[label_columns[which]]);
    }
    for (u32 gaps = __ballot_sync(FULL_WARP, unseen_end > unseen_start); gaps; gaps &= gaps - 1) {
      i64 start = __shfl_sync(FULL_WARP, unseen_start, __ffs(gaps) - 1);
      i64 end = __shfl_sync(FULL_WARP, unseen_end, __ffs(gaps) - 1);
      for (i64 i = start + lane_index(); i < end; i += WARP) {
        double code = widen(sorted[i]);
        if (i == start || widen(sorted[i - 1]) != code)
          sums.add_label(0, count_up_to(sorted, i, end, code) - i, n, m);
      }
    }
  }
  sums.write(m, MEASURES_OF(segment));
}
