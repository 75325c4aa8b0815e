page(() => answer("warning", "This report could not be made.", snippet(`loadvane ${DATA.command}`), text(DATA.cause)));
