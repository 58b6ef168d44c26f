from dscomb.cli.stopping import stopping_on_signals


def main() -> None:
    with stopping_on_signals():  # first, since Ctrl-C may come during the imports
        from dscomb.cli import commands

        commands.main()


if __name__ == "__main__":
    main()
