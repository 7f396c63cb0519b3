# What the paper ran. A run with any other value of these is not comparable with it.
audio: official
composers: [Beethoven, Bach, Schubert, Brahms, Mozart, Cambini, Dvorak, Faure, Ravel, Haydn]
base: published
windows_per_recording: 1
test_windows: 7500
threshold_windows: 50
run: [1, 2, 3, 4, 5]
models:
  model1: {steps: 50000, fresh_rate: 0.01, resumed_rate: 0.000625}
  model2: {steps: 50000, fresh_rate: 0.01, resumed_rate: 0.000625}
  model3: {steps: 50000, fresh_rate: 0.001, resumed_rate: 0.0005}
  model4: {steps: 10000, fresh_rate: 0.001, resumed_rate: 0.0005}
  model5: {steps: 1000, fresh_rate: 0.01, resumed_rate: 0.000078125}
