# The published values come from three transcriptions that agree, not from the paper itself.
#
# A mean of 100 test errors, each on a tenth of n rows, has a standard error of about sqrt(p (1 - p) / 10n).
# His and ours each have it, so a tolerance is 2 sqrt(2) of it, at the published p. One claim in twenty
# should miss that by chance.
claims:
  - claim: glass, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/glass.csv, target: Type, selection: true}
    path: result
    published: 20.6
    tolerance: 2.47
    reason: Two standard errors of the difference.
  - claim: glass, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/glass.csv, target: Type}
    path: result
    published: 21.2
    tolerance: 2.5
    reason: Two standard errors of the difference.
  - claim: breast_cancer, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/breast_cancer.csv, target: Class, selection: true}
    path: result
    published: 2.9
    tolerance: 0.57
    reason: Two standard errors of the difference.
  - claim: breast_cancer, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/breast_cancer.csv, target: Class}
    path: result
    published: 2.7
    tolerance: 0.55
    reason: Two standard errors of the difference.
  - claim: sonar, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/sonar.csv, target: Class, selection: true}
    path: result
    published: 15.9
    tolerance: 2.27
    reason: Two standard errors of the difference.
  - claim: sonar, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/sonar.csv, target: Class}
    path: result
    published: 18.0
    tolerance: 2.38
    reason: Two standard errors of the difference.
  - claim: vowel10, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/vowel10.csv, target: Class, drop: [TT, SpeakerNumber, Sex], selection: true}
    path: result
    published: 3.4
    tolerance: 0.52
    reason: Two standard errors of the difference.
  - claim: vowel10, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/vowel10.csv, target: Class, drop: [TT, SpeakerNumber, Sex]}
    path: result
    published: 3.3
    tolerance: 0.51
    reason: Two standard errors of the difference.
  - claim: ionosphere, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/ionosphere.csv, target: Class, selection: true}
    path: result
    published: 7.1
    tolerance: 1.23
    reason: Two standard errors of the difference.
  - claim: ionosphere, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/ionosphere.csv, target: Class}
    path: result
    published: 7.5
    tolerance: 1.26
    reason: Two standard errors of the difference.
  - claim: vehicle, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/vehicle.csv, target: Class, selection: true}
    path: result
    published: 25.8
    tolerance: 1.35
    reason: Two standard errors of the difference.
  - claim: vehicle, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/vehicle.csv, target: Class}
    path: result
    published: 26.4
    tolerance: 1.36
    reason: Two standard errors of the difference.
  - claim: german_numeric, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/german_numeric.csv, target: class, selection: true}
    path: result
    published: 24.4
    tolerance: 1.21
    expect: differs
    reason: Ours is lower by just over two standard errors of the difference.
  - claim: german_numeric, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/german_numeric.csv, target: class}
    path: result
    published: 26.2
    tolerance: 1.24
    reason: Two standard errors of the difference.
  - claim: ecoli, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/ecoli.csv, target: site, selection: true}
    path: result
    published: 12.8
    tolerance: 1.63
    reason: Two standard errors of the difference.
  - claim: ecoli, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/ecoli.csv, target: site}
    path: result
    published: 13.0
    tolerance: 1.64
    reason: Two standard errors of the difference.
  - claim: votes, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/votes.csv, target: Class, selection: true}
    path: result
    published: 4.1
    tolerance: 0.85
    reason: Two standard errors of the difference.
  - claim: votes, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/votes.csv, target: Class}
    path: result
    published: 4.6
    tolerance: 0.9
    reason: Two standard errors of the difference.
  - claim: liver, Selection
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/liver.csv, target: Selector, selection: true}
    path: result
    published: 25.1
    tolerance: 2.09
    reason: Two standard errors of the difference.
  - claim: liver, Single
    source: Breiman (2001), Table 2
    experiment: forests.py
    config: {data: data/liver.csv, target: Selector}
    path: result
    published: 24.7
    tolerance: 2.08
    reason: Two standard errors of the difference.

  # The synthetic rows come from one transcription, whose ten other rows agree with those above.
  #
  # The rule is the same: 2 sqrt(2) sqrt(p (1 - p) / N), where N counts all test predictions, here 50 times 3,000.
  # It leaves out the luck of the 300 training rows and the rounding of the published value. Beside so many test
  # rows neither is small, so chance alone should give more than one miss in twenty.
  - claim: twonorm, Selection
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: twonorm, selection: true}
    path: result
    published: 3.9
    tolerance: 0.14
    reason: Two standard errors of the difference, from the test rows alone.
  - claim: twonorm, Single
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: twonorm}
    path: result
    published: 3.9
    tolerance: 0.14
    expect: differs
    reason: Ours is lower by more than twice the tolerance, for a cause that we have not found.
  - claim: threenorm, Selection
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: threenorm, selection: true}
    path: result
    published: 17.5
    tolerance: 0.28
    reason: Two standard errors of the difference, from the test rows alone.
  - claim: threenorm, Single
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: threenorm}
    path: result
    published: 17.5
    tolerance: 0.28
    reason: Two standard errors of the difference, from the test rows alone.
  - claim: ringnorm, Selection
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: ringnorm, selection: true}
    path: result
    published: 4.9
    tolerance: 0.16
    reason: Two standard errors of the difference, from the test rows alone.
  - claim: ringnorm, Single
    source: Breiman (2001), Table 2
    experiment: synthetic.py
    config: {distribution: ringnorm}
    path: result
    published: 4.9
    tolerance: 0.16
    expect: differs
    reason: Ours is lower by more than twice the tolerance, for a cause that we have not found.
