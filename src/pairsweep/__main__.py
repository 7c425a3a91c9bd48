from pairsweep.orchestrator.cli import main

main()
