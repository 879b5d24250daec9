// The small matrix product under every convolution.

/// Two vectors of sums for this many rows fill three quarters of the registers.
constexpr int kRegisterRows = kLanes == kBlock ? 12 : 6;

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_in_registers(const MatrixProduct& product, int64_t first_row,
                                        int64_t first_column) {
  const int64_t panel_size = product.depth_blocks * kBlock * kBlock;
  const float* b[Vectors];
  float* c[Vectors];
  Vector sums[Rows][Vectors];
  TILESEG_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const int64_t column = first_column + v * kLanes;
    b[v] = product.b + column / kBlock * panel_size + column % kBlock;
    c[v] = product.c + column / kBlock * product.c_block_stride + column % kBlock +
           first_row * product.c_row_stride;
    TILESEG_UNROLL
    for (int r = 0; r < Rows; ++r) {
      sums[r][v] = product.accumulate ? load(c[v] + r * product.c_row_stride) : hn::Zero(kTag);
    }
  }

  const float* a = product.a + first_row * kBlock;
  // The panels that follow these are the next to be used, here or by the caller's next product.
  const int64_t ahead = (kLanes == kBlock ? Vectors : 1) * panel_size;
  for (int64_t block = 0; block < product.depth_blocks; ++block) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < kBlock; ++k) {
      Vector weights[Vectors];
      TILESEG_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        weights[v] = load(b[v] + k * kBlock);
        if (v == 0 || kLanes == kBlock) hwy::Prefetch(b[v] + k * kBlock + ahead);
      }
      TILESEG_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vector input = splat(a[r * kBlock + k]);
        TILESEG_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(input, weights[v], sums[r][v]);
      }
    }
    a += product.a_block_stride;
    TILESEG_UNROLL
    for (int v = 0; v < Vectors; ++v) b[v] += kBlock * kBlock;
  }

  const int64_t row_stride = product.c_row_stride;
  const bool bypass_cache = product.bypass_cache;
  TILESEG_UNROLL
  for (int r = 0; r < Rows; ++r) {
    TILESEG_UNROLL
    for (int v = 0; v < Vectors; ++v) store(sums[r][v], c[v] + r * row_stride, bypass_cache);
  }
}

template <int Vectors, int Rows = kRegisterRows>
HWY_INLINE void multiply_rows(const MatrixProduct& product, int64_t first_row, int64_t column) {
  if (product.rows - first_row >= Rows) {
    multiply_in_registers<Rows, Vectors>(product, first_row, column);
  } else if constexpr (Rows > 1) {
    multiply_rows<Vectors, Rows - 1>(product, first_row, column);
  }
}

void multiply(const MatrixProduct& product) {
  const int64_t columns = product.column_blocks * kBlock;
  for (int64_t column = 0; column < columns; column += 2 * kLanes) {
    for (int64_t row = 0; row < product.rows; row += kRegisterRows) {
      if (kLanes < kBlock || column + kLanes < columns) {
        multiply_rows<2>(product, row, column);
      } else {
        multiply_rows<1>(product, row, column);
      }
    }
  }
  if (product.bypass_cache) hwy::FlushStream();
}
