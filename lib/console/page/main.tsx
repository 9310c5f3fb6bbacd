import "./no-eval.ts";
import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/panels.css";
import "./styles/tables.css";
import "./styles/charts.css";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { LocationProvider } from "preact-iso/router";
import { DialogHost } from "./actions/dialog.tsx";
import { App } from "./app.tsx";
import { queryClient, refetchAll, watchForSecret } from "./data/queries.ts";
import { keepFresh } from "./freshness.tsx";
import { watchScrolling } from "./scroll.ts";

watchForSecret(refetchAll);
watchScrolling();
keepFresh();

render(
  <QueryClientProvider client={queryClient}>
    <LocationProvider>
      <DialogHost>
        <App />
      </DialogHost>
    </LocationProvider>
  </QueryClientProvider>,
  document.body,
);
