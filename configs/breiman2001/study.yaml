# The ten real tables in Table 2 of Breiman's "Random Forests" (2001). forests.py has the protocol.
tables:
  glass: {data: data/glass.csv, target: Type}
  breast_cancer: {data: data/breast_cancer.csv, target: Class}
  sonar: {data: data/sonar.csv, target: Class}
  vowel10: {data: data/vowel10.csv, target: Class, drop: [TT, SpeakerNumber, Sex]}
  ionosphere: {data: data/ionosphere.csv, target: Class}
  vehicle: {data: data/vehicle.csv, target: Class}
  german_numeric: {data: data/german_numeric.csv, target: class}
  ecoli: {data: data/ecoli.csv, target: site}
  votes: {data: data/votes.csv, target: Class}
  liver: {data: data/liver.csv, target: Selector}
methods:
  Selection: {experiment: forests.py, config: {selection: true}}
  Single: {experiment: forests.py}
seeds: [0]
