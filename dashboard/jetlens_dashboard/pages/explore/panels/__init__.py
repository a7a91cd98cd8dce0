"""The tabs under the curves of the Explore page. A module here becomes one by defining `TAB`."""
