"""Make the runs in stan/. Needs CmdStan 2.39: pass the path of the compiled mmm.stan."""

import json
import subprocess
import sys

from simulated import CHANNELS, HERE, table

SHORT = "num_warmup=150 num_samples=200"
RUNS = {
    "thinned": (f"sample {SHORT} thin=3 save_warmup=true num_chains=2", "data"),
    "prior": (f"sample {SHORT}", "prior_data"),
    "optimised": ("optimize", "data"),
    "variational": ("variational output_samples=20", "data"),
    "unadapted": (
        "sample num_warmup=5 num_samples=10 save_warmup=true adapt engaged=false",
        "data",
    ),
    "fixed": ("sample num_samples=10 save_warmup=true algorithm=fixed_param", "data"),
}


def main(program):
    folder, data = HERE / "stan", table(weeks=12)[["date", *CHANNELS, "sales"]]
    data[[*CHANNELS, "sales"]] = (data[[*CHANNELS, "sales"]] / 1000).round(3)
    data.to_csv(folder / "data.csv", index=False)
    values = {"N": len(data), "X": data[CHANNELS].to_numpy().tolist(), "y": data["sales"].tolist()}
    for name, (method, inputs) in RUNS.items():
        (folder / name).mkdir(exist_ok=True)
        path = folder / f"{inputs}.json"
        path.write_text(json.dumps(values | {"prior_only": int(inputs == "prior_data")}))
        command = f"{method} data file={path.name} random seed=1 output file={name}/mmm.csv"
        subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
        path.unlink()


if __name__ == "__main__":
    main(sys.argv[1])
